"""The estimators: each turns its parameters into a ScriptRunConfig."""
