package main

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"example.com/kmon/kmon/kmontest"
)

// instruction returns the arguments of the Dockerfile's one instruction of a kind.
func instruction(t *testing.T, kind string) string {
	dockerfile, err := os.ReadFile("Dockerfile")
	require.NoError(t, err)
	found := regexp.MustCompile(`(?m)^`+kind+` (.*)$`).FindAllSubmatch(dockerfile, -1)
	require.Len(t, found, 1, kind)
	return string(found[0][1])
}

func entrypointArgs(t *testing.T) []string {
	var command []string
	require.NoError(t, json.Unmarshal([]byte(instruction(t, "ENTRYPOINT")), &command))
	return command[1:]
}

func TestTheDockerfilesCommandBuildsTheProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the program and all that it imports")
	}
	binary := filepath.Join(t.TempDir(), "exporter")
	command := instruction(t, "RUN")
	require.Contains(t, command, "-o /exporter ")
	build := exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(command, "-o /exporter ", `-o "$0" `, 1), binary)
	build.Dir = "../.."
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	out, err = exec.CommandContext(t.Context(), binary, append(entrypointArgs(t), "-h")...).CombinedOutput()
	require.NoError(t, err)
	assert.Contains(t, string(out), "-brokers")
}

func TestTheImageListensOnEveryInterfaceAndIsNotRoot(t *testing.T) {
	cfg, err := parseFlags(append(entrypointArgs(t), "-brokers=kafka:9092"), io.Discard)
	require.NoError(t, err)
	assert.Equal(t, ":"+instruction(t, "EXPOSE"), cfg.listen)
	assert.Regexp(t, `^[1-9]\d*:[1-9]\d*$`, instruction(t, "USER"), "runAsNonRoot needs a number")
}

type labels = map[string]string

type deployment struct {
	Spec struct {
		Selector struct {
			MatchLabels labels `yaml:"matchLabels"`
		}
		Template struct {
			Metadata struct{ Labels, Annotations labels }
			Spec     struct{ Containers []container }
		}
	}
}

type container struct {
	Args      []string
	Ports     []labels
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

type service struct {
	Spec struct {
		Selector labels
		Ports    []labels
	}
}

func TestTheManifestFitsTheProgram(t *testing.T) {
	manifest, err := os.Open("kubernetes.yaml")
	require.NoError(t, err)
	defer manifest.Close()
	var d deployment
	var s service
	documents := yaml.NewDecoder(manifest)
	require.NoError(t, documents.Decode(&d))
	require.NoError(t, documents.Decode(&s))
	pod := d.Spec.Template
	c := pod.Spec.Containers[0]

	cfg, err := parseFlags(slices.Concat(entrypointArgs(t), c.Args), t.Output())
	require.NoError(t, err)
	host, port, err := net.SplitHostPort(cfg.listen)
	require.NoError(t, err)
	assert.Empty(t, host)
	assert.Equal(t, port, c.Ports[0]["containerPort"])
	assert.Equal(t, port, pod.Metadata.Annotations["prometheus.io/port"])
	for _, name := range []string{c.Liveness.Get.Port, c.Readiness.Get.Port, s.Spec.Ports[0]["targetPort"]} {
		assert.Equal(t, c.Ports[0]["name"], name)
	}
	assert.Equal(t, pod.Metadata.Labels, d.Spec.Selector.MatchLabels)
	assert.Equal(t, pod.Metadata.Labels, s.Spec.Selector)

	kit := kmontest.New(t)
	r := startExporter(t, kit, append(c.Args, brokersFlag(kit))...)
	assert.Equal(t, "ok\n", r.get(c.Liveness.Get.Path))
	assert.Equal(t, "ok\n", r.get(c.Readiness.Get.Path))
	assert.Contains(t, r.get(pod.Metadata.Annotations["prometheus.io/path"]), "kmon_exporter_kafka_up")
}
