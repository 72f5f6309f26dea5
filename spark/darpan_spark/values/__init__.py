"""How text is read as a key, a number or a time, as expressions that both engines agree on."""
