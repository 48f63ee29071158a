"""The studies. Each is one module, with one function that gives a `Result`."""
