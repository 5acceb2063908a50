/**
 * The environment for a rank that shares its GPU with another rank's process. NCCL refuses that, unless it takes the two
 * for different machines. They then talk over the loopback interface, which is slow, and so only for trying things out.
 */
export const sharingOneGpu = (rank: number) => ({
  NCCL_HOSTID: `rank-${rank}`,
  NCCL_SOCKET_IFNAME: "lo",
  NCCL_IB_DISABLE: "1"
})
