/* Process topologies, and collectives among neighbours. */
