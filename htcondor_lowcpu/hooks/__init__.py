"""The hooks. They load the bindings only in a child process, which may fail in any way."""
