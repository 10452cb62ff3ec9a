"""Every call beside its fastest peer, on shapes drawn at random."""
