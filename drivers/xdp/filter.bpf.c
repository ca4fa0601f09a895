// Runs in the kernel for each frame that arrives, and takes only those for Oriel's UDP ports.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/udp.h>
// These need the kernel's types.
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

enum { icmp_header_size = 8, icmp_echo_reply = 0, icmp_unreachable = 3, fragment_bits = 0x3fff };

// DPDK looks for this name, and puts a socket there for each queue.
struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __uint(max_entries, 64);
  __type(key, __u32);
  __type(value, __u32);
} xsks_map SEC(".maps");

// A key is an address above a port, each in the network's order.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 4096);
  __type(key, __u64);
  __type(value, __u8);
} oriel_ports SEC(".maps");

struct Datagram {
  struct iphdr ip;
  struct udphdr udp;
};

static int is_plain(const struct iphdr* ip, __u8 protocol) {
  return ip->protocol == protocol && ip->ihl == sizeof *ip / 4 &&
         (ip->frag_off & bpf_htons(fragment_bits)) == 0;
}

static int is_ours(__be32 address, __be16 port) {
  const __u64 key = (__u64)address << 16 | port;
  return bpf_map_lookup_elem(&oriel_ports, &key) != 0;
}

// That includes the ICMP messages that quote a datagram from one of them.
static int is_for_oriel(const struct ethhdr* ether, const void* end) {
  const struct Datagram* outer = (const void*)(ether + 1);
  if ((const void*)(outer + 1) > end || ether->h_proto != bpf_htons(ETH_P_IP)) return 0;
  if (is_plain(&outer->ip, IPPROTO_UDP)) return is_ours(outer->ip.daddr, outer->udp.dest);

  const __u8* icmp = (const void*)&outer->udp;
  const struct Datagram* quoted = (const void*)(icmp + icmp_header_size);
  return (const void*)(quoted + 1) <= end && is_plain(&outer->ip, IPPROTO_ICMP) &&
         (*icmp == icmp_unreachable || *icmp == icmp_echo_reply) &&
         is_plain(&quoted->ip, IPPROTO_UDP) && is_ours(quoted->ip.saddr, quoted->udp.source);
}

SEC("xdp") int oriel_filter(struct xdp_md* frame) {
  if (!is_for_oriel((const void*)(long)frame->data, (const void*)(long)frame->data_end)) {
    return XDP_PASS;
  }
  return (int)bpf_redirect_map(&xsks_map, frame->rx_queue_index, XDP_PASS);
}

const char licence[] SEC("license") = "Dual BSD/GPL";
