"""What makes a first run short, behind the decorators of `base/kernel.py`."""
