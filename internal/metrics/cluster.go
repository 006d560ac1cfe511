package metrics

func clusterDefs() []Def { return nil }
