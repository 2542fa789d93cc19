"""What the known facts say of a candidate, and the probability fitted from that and the network's scores."""
