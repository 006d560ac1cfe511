package health

// CanaryFailing is the code of a canary's findings.
const CanaryFailing Code = "canary_failing"
