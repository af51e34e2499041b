"""From a spec to the validated, frozen IR, and from that and the data to factors."""
