package kmontest

import (
	"bytes"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file mends kfake's answer to OffsetForLeaderEpoch. A Kafka leader knows its epoch
// from the moment of its election, but kfake only once a batch has been written in it.
// Until then it answers that it does not know the epoch before, so a consumer of an idle
// partition would report lost data after each move of the leader, and read its records again.
//
// Each request therefore also asks where the current epoch ends. An answer that a test
// has staged itself either leaves that out or gives the same, and so stays as it is.

// askForCurrentEpochs is a kfake control function that only adds to the request.
func askForCurrentEpochs(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive // kfake sets this signature.
	topics := request.(*kmsg.OffsetForLeaderEpochRequest).Topics
	for i := range topics {
		for _, asked := range topics[i].Partitions {
			if 0 <= asked.LeaderEpoch && asked.LeaderEpoch < asked.CurrentLeaderEpoch {
				asked.LeaderEpoch = asked.CurrentLeaderEpoch
				topics[i].Partitions = append(topics[i].Partitions, asked)
			}
		}
	}
	return nil, nil, false
}

// withKnownEpochs returns the response without the answers that askForCurrentEpochs
// has brought about, after using them to fill in those that kfake did not know.
func withKnownEpochs(req requestHeader, response []byte) []byte {
	if req.key != kmsg.OffsetForLeaderEpoch {
		return response
	}
	resp := &kmsg.OffsetForLeaderEpochResponse{Version: req.version}
	bodyAt := responseBodyAt(resp)
	if resp.ReadFrom(bytes.Clone(response[bodyAt:])) != nil {
		return response
	}
	for i := range resp.Topics {
		resp.Topics[i].Partitions = mergeEpochAnswers(resp.Topics[i].Partitions)
	}
	frame := resp.AppendTo(bytes.Clone(response[:bodyAt]))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-sizeLen))
	return frame
}

func mergeEpochAnswers(answers []kmsg.OffsetForLeaderEpochResponseTopicPartition) []kmsg.OffsetForLeaderEpochResponseTopicPartition {
	var merged []kmsg.OffsetForLeaderEpochResponseTopicPartition
	placeOf := map[int32]int{}
	for _, answer := range answers {
		place, isCurrent := placeOf[answer.Partition]
		if !isCurrent {
			placeOf[answer.Partition] = len(merged)
			merged = append(merged, answer)
			continue
		}
		// For a log that retention has emptied, kfake gives offset 0 in the current epoch.
		first := &merged[place]
		isUnknown := first.EndOffset < 0 || first.EndOffset == 0 && first.LeaderEpoch == answer.LeaderEpoch
		if isUnknown && answer.EndOffset >= 0 {
			first.EndOffset = answer.EndOffset
			first.LeaderEpoch = max(answer.LeaderEpoch-1, 0)
		}
	}
	return merged
}
