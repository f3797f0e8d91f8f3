"""What passes between two owners in a handshake."""
