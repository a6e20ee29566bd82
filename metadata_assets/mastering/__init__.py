"""Master data: match records, give them lasting ids, and certify golden records."""
