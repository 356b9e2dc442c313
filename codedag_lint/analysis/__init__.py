"""The `ast` index: names, data flow, the call graph and array flow."""
