"""The codec loops that NumPy cannot serve. Each has a Python twin beside its caller."""
