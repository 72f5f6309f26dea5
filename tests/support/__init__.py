"""What the tests share: ways to call Darpan, and the real servers that it talks to."""
