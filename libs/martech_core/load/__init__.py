"""What the targets share: the fast path from stdin, STATE, rejects and proofs."""
