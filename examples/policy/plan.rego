# A conftest policy for the plan of a production cluster.
package main

deny contains message if {
	some change in input.changes
	some risk in change.risks
	risk in {"destroys-data", "opens-access"}
	message := sprintf("%s %s %s: %s", [change.action, change.kind, change.name, risk])
}

deny contains message if {
	input.unobserved != ""
	message := sprintf("the preview is incomplete: %s", [input.unobserved])
}

warn contains message if {
	some change in input.changes
	"widens-iam" in change.risks
	message := sprintf("%s %s %s: widens-iam", [change.action, change.kind, change.name])
}
