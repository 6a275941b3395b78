//! Reads and writes packet captures: pcap, pcapng and ERF.
