"""SMART App Launch 2.2: the handshake, its tokens, and who signed in."""
