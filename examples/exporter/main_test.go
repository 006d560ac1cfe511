package main

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/examples/internal/connect"
	"example.com/kmon/examples/internal/promtest"
	"example.com/kmon/kmon/kmontest"
)

func TestExitStatuses(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	address := taken.Addr().String()

	for _, c := range []struct {
		args   []string
		status int
		output string
	}{
		{[]string{"-h"}, 0, "-max-time-lag limit"},
		{[]string{"-interval=soon"}, exitUsage, "-interval"},
		{[]string{"-brokers", address, "-listen", address}, exitFailed, "address already in use"},
	} {
		var stderr strings.Builder
		assert.Equal(t, c.status, run(t.Context(), c.args, &stderr), c.args)
		assert.Contains(t, stderr.String(), c.output)
	}
}

func TestSIGTERMEndsItCleanlyWhileBrokersAndAScraperHang(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the program")
	}
	binary := filepath.Join(t.TempDir(), "exporter")
	promtest.RunProgram(t, "go", "build", "-o", binary, ".")
	kit := kmontest.New(t, kmontest.WithTopic("probes", 3))
	log := &output{}
	program := exec.CommandContext(t.Context(), binary, brokersFlag(kit), "-listen=127.0.0.1:0", "-interval=100ms", "-canary=probes")
	program.Stderr = log
	require.NoError(t, program.Start())
	address := log.awaitAddress(t)
	log.await(t, "reached Kafka")

	scraper, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer scraper.Close()
	_, err = scraper.Write([]byte("GET /metrics HTTP/1.1\r\n"))
	require.NoError(t, err)
	assert.Contains(t, download(t, "http://"+address+"/metrics"), "\nkafka_brokers 3\n")
	fault := kit.SilenceBroker(kmontest.AllBrokers)
	eventually(t, func(t *assert.CollectT) { assert.Positive(t, fault.Hits()) })

	require.NoError(t, program.Process.Signal(syscall.SIGTERM))
	require.NoError(t, program.Wait(), log)
	assert.Regexp(t, `msg=stopped\n$`, log.String())
	assert.NotContains(t, log.String(), "level=ERROR")
}

func TestAPasswordThatTheBrokerQuotesIsNotShown(t *testing.T) {
	const password = `pa"ss\word-7731`
	t.Setenv(connect.EnvPassword, password)
	kit := kmontest.New(t, kmontest.WithKfakeOptions(kfake.EnableSASL(), kfake.Superuser("PLAIN", "monitor", "another")))
	kit.Kfake().ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		kit.Kfake().KeepControl()
		resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
		resp.ErrorMessage = new("wrong password " + password)
		return resp, nil, true
	})
	log := startProgram(t, brokersFlag(kit), "-sasl=plain", "-sasl-user=monitor")
	address := log.awaitAddress(t)

	log.await(t, `cannot reach Kafka.*SASL_AUTHENTICATION_FAILED`)
	assert.Contains(t, log.String(), "wrong password [redacted]")
	assert.NotContains(t, log.String(), "7731")
	for _, path := range []string{"/", "/report.json", "/metrics"} {
		assert.NotContains(t, download(t, "http://"+address+path), "word-7731", path)
	}
}
