"""What verbs share: applying and screening, fetching, placing, upstreams, packing and trust."""
