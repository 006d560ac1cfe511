package layout_test

import "slices"

// topLevel is what the repository's root may hold, besides dot files.
var topLevel = []string{
	"assign", "docs", "examples", "hooks", "internal", "kmon", "lag",
	"README.md", "doc.go", "go.mod", "go.sum", "go.work", "go.work.sum",
}

// A row says what the code of some packages may import. Their tests may import anything.
//
// Packages are named by their folder, "." being the root. A name that ends in
// "/..." also stands for every package below that folder.
type row struct {
	packages []string
	// imports lists the packages of kmon that they may import directly.
	imports []string
	// outside limits the other modules that they may link, directly or not.
	outside outside
}

// outside is a limit on the packages that come from other modules.
type outside int

const (
	// noHeavyModules is the default. It keeps heavyModules out of a service's binary.
	noHeavyModules outside = iota
	// noOpenTelemetry also refuses the OpenTelemetry API.
	noOpenTelemetry
	standardLibraryOnly
	// sdkAlone allows the OpenTelemetry SDK, and none of the other heavyModules.
	sdkAlone
	anyModule
)

// heavyModules holds a part of the path of each module that only the kits and the examples may link.
var heavyModules = []string{"go.opentelemetry.io/otel/sdk", "prometheus", "kfake", "testify"}

// The groups of packages that several rows name.
var (
	nothing  []string
	anything = []string{"./..."}

	basics        = []string{"internal/timing", "internal/task", "internal/text", "internal/stacktag"}
	clientSupport = []string{"internal/wire", "internal/causes", "internal/options", "internal/metrics", "internal/suspension"}
	jobTracking   = []string{"internal/worklist", "internal/jobs", "internal/bridge/tracking"}
	sideAndBridge = []string{
		"internal/side", "internal/bridge/callers", "internal/bridge/conversion", "internal/bridge/detail", "internal/bridge/naming",
		"internal/bridge/partitions", "internal/bridge/position", "internal/bridge/usage",
	}
	// shared is all of internal/ that the library itself may use.
	shared = join(basics, clientSupport, sideAndBridge, jobTracking)

	machineInputs = []string{"internal/wire", "internal/causes", "internal/timing", "internal/text", "hooks/internal/failure", "hooks/internal/liveness"}
	// sharedMachines are the state machines that the other three read.
	sharedMachines = []string{"hooks/internal/network", "hooks/internal/topology", "hooks/internal/progress"}

	findingEngine  = []string{"kmon/health", "kmon/internal/finding"}
	findingSources = []string{"kmon/cluster", "kmon/canary"}
)

// table has a row for every package, and the first row that names it applies.
// A row's imports come from the rows above it.
var table = []row{
	{packages: basics, imports: nothing},
	{packages: clientSupport, imports: basics},
	{packages: sideAndBridge, imports: join(basics, clientSupport)},
	{packages: only("internal/worklist"), imports: basics, outside: noOpenTelemetry},
	{packages: only("internal/jobs"), imports: join(basics, only("internal/metrics", "internal/worklist"))},
	{packages: only("internal/bridge/tracking"), imports: only("internal/jobs")},

	{packages: only("hooks/internal/failure", "hooks/internal/liveness", "hooks/internal/progress"), imports: only("internal/timing"), outside: noOpenTelemetry},
	{packages: only("hooks/internal/network"), imports: machineInputs, outside: noOpenTelemetry},
	{packages: only("hooks/internal/topology"), imports: join(machineInputs, only("hooks/internal/network")), outside: noOpenTelemetry},
	{packages: only("hooks/internal/producer", "hooks/internal/membership"), imports: join(machineInputs, sharedMachines), outside: noOpenTelemetry},
	{packages: only("hooks/internal/fetcher"), imports: join(machineInputs, sharedMachines, only("internal/bridge/position")), outside: noOpenTelemetry},
	{packages: only("hooks"), imports: join(shared, only("hooks/internal/..."))},

	{packages: only("lag/internal/estimate"), imports: only("internal/timing")},
	{packages: only("lag"), imports: join(shared, only("lag/internal/estimate"))},

	{packages: only("assign/internal/flow", "assign/internal/group"), imports: nothing},
	{packages: only("assign"), imports: only("assign/internal/flow", "assign/internal/group")},
	{packages: only("assign/level"), imports: join(shared, only("assign", "assign/internal/group"))},

	{packages: only("kmon/health"), imports: nothing, outside: standardLibraryOnly},
	{packages: only("kmon/internal/finding"), imports: only("kmon/health", "internal/timing")},
	{packages: findingSources, imports: join(shared, findingEngine)},
	{packages: only("kmon/internal/rules"), imports: join(shared, findingEngine, only("hooks", "lag", "assign"))},
	{packages: only("kmon/internal/advice"), imports: only("kmon/health", "internal/bridge/usage")},
	{packages: only("kmon/internal/locate"), imports: join(findingEngine, only("internal/stacktag", "internal/bridge/callers"))},
	{packages: only("internal/bridge/runbook", "kmon/internal/markdown"), imports: nothing, outside: standardLibraryOnly},
	{packages: only("docs"), imports: only("internal/bridge/runbook"), outside: standardLibraryOnly},
	{
		packages: only("kmon/internal/page"),
		imports:  join(findingSources, findingEngine, only("hooks", "lag", "docs", "internal/bridge/runbook", "kmon/internal/markdown", "internal/causes")),
	},
	{packages: only("kmon"), imports: join(shared, findingSources, only("kmon/health", "kmon/internal/...", "hooks", "lag"))},

	// The kits.
	{packages: only("kmon/kmonview"), imports: only("internal/metrics"), outside: sdkAlone},
	{packages: only("kmon/kmonprom"), imports: join(shared, only("kmon/cluster", "lag")), outside: anyModule},
	{
		packages: only("kmon/kmontest"),
		imports:  join(shared, findingEngine, findingSources, only("kmon", "kmon/internal/rules", "assign")),
		outside:  anyModule,
	},

	// No row above may import these, so they reach no service.
	{packages: only("internal/test/collected", "examples/..."), imports: anything, outside: anyModule},
	{packages: only("internal/test/..."), imports: anything},
	// These hold only tests, a package comment or the linter's rules.
	{
		packages: only(".", "internal/bench", "internal/compat", "internal/integration", "internal/layout", "internal/lint", "internal/manual"),
		imports:  nothing,
	},
}

func only(packages ...string) []string { return packages }

func join(groups ...[]string) []string { return slices.Concat(groups...) }
