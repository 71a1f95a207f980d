"""How each model of the tests and the benchmark is made. `scripts/models.py` is the command."""
