"""From the network's scores and the counts to a calibrated probability."""
