"""Small helpers that programs import from AutoGen's inner modules. `from autogen import *` leaves them out."""
