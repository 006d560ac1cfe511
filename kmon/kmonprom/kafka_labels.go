package kmonprom

import (
	"fmt"
	"hash/crc32"
	"strconv"

	dto "github.com/prometheus/client_model/go"

	"example.com/kmon/internal/text"
)

// The labels of kafka_exporter.
const (
	labelAddress   = "address"
	labelGroup     = "consumergroup"
	labelID        = "id"
	labelPartition = "partition"
	labelTopic     = "topic"
)

// A labelSet identifies a series within its family. It is sorted by name, and never modified.
type labelSet = []*dto.LabelPair

func newLabel(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }

// partitionLabels keeps the label of each index, which many topics have.
type partitionLabels map[int32]*dto.LabelPair

func (known partitionLabels) of(index int32) *dto.LabelPair {
	label := known[index]
	if label == nil {
		label = newLabel(labelPartition, strconv.Itoa(int(index)))
		known[index] = label
	}
	return label
}

// labelValue returns a name as it is, unless it is too long or not valid UTF-8. Such names can be
// the same once they are cleaned, so each gets a checksum that does not depend on the others.
func labelValue(name string) string {
	cleaned := text.Clean(name)
	if cleaned == name {
		return name
	}
	return fmt.Sprintf("%s#%08x", cleaned, crc32.ChecksumIEEE([]byte(name)))
}

// usedNames keeps the values of the group label distinct. Any client can choose a group's name,
// and so could choose one that is another's labelValue.
type usedNames map[string]bool

func (used usedNames) claim(name string) string {
	value := labelValue(name)
	for used[value] {
		value += "#"
	}
	used[value] = true
	return value
}
