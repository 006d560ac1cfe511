package metrics

func canaryDefs() []Def { return nil }
