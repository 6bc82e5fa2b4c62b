"""The models that ship with CompWorld, one a file. They plug in as any other model does."""
