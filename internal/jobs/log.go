package jobs

import (
	"context"
	"log/slog"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
)

// maxLoggedCommits bounds the lines that one client's Close can write.
const maxLoggedCommits = 100

// ClientClosed logs the unsafe commits of the client's last moments. A finding would come too late for
// them, and the process may be about to exit. It must be called without a lock, since it runs the user's logger.
func (t *Tracker) ClientClosed() {
	if t.closed.Swap(true) {
		return
	}
	unsafe := t.Snapshot().Unsafe
	for _, commit := range unsafe[:min(len(unsafe), maxLoggedCommits)] {
		t.log(slog.LevelWarn, "kmon: commit_unsafe: the client has closed after a commit that passed an unfinished record",
			commit.Topic, commit.Partition, commit.Offset, 1)
	}
}

// log names the first of some records.
func (t *Tracker) log(level slog.Level, message, topic string, partition int32, offset int64, records int) {
	defer task.Recover("logging a record's place")
	attrs := []slog.Attr{slog.String("client", t.config.Name)}
	if t.config.Group != "" {
		attrs = append(attrs, slog.String("group", t.config.Group))
	}
	attrs = append(attrs, slog.String("topic", text.Clean(topic)), slog.Int("partition", int(partition)), slog.Int64("offset", offset))
	if records > 1 {
		attrs = append(attrs, slog.Int("records", records))
	}
	t.config.Logger().LogAttrs(context.Background(), level, message, attrs...)
}
