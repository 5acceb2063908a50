/** Cures for what is wrong with the machine and not with the program. Errors and the doctor give the same ones. */
import { Status } from "./status.js"

/** The advice for a status that has no cure of its own. */
export const runDoctor = "Run `npx effect-cuda doctor` to check the driver."

export const upgradeDriver = "Upgrade the NVIDIA driver to release 525 or later."

const mpsLog = "server.log in CUDA_MPS_LOG_DIRECTORY (by default /var/log/nvidia-mps)"

/** By status. MPS is NVIDIA's Multi-Process Service, through which processes share a GPU. */
export const machineCures: ReadonlyMap<number, string> = new Map([
  [
    Status.DEVICE_NOT_LICENSED,
    "This virtual GPU has no licence. Check `nvidia-smi -q` for its licence status, and that the nvidia-gridd service runs and reaches the licence server."
  ],
  [
    Status.SYSTEM_NOT_READY,
    "A service that the GPUs need is not ready. On a machine with NVSwitch, start the Fabric Manager of the driver's version: `systemctl start nvidia-fabricmanager`."
  ],
  [
    Status.MPS_CONNECTION_FAILED,
    "The MPS daemon cannot be reached. Start it with `nvidia-cuda-mps-control -d` and give this process the same CUDA_MPS_PIPE_DIRECTORY, or unset that variable to do without MPS."
  ],
  [Status.MPS_RPC_FAILURE, `The MPS server stopped answering. Read ${mpsLog}, and restart MPS.`],
  [Status.MPS_SERVER_NOT_READY, "The MPS server is starting, or recovering from a fault. Wait, and try again."],
  [
    Status.MPS_MAX_CLIENTS_REACHED,
    "The MPS server has as many clients as it can take. Stop one of them, or use fewer processes and contexts on this GPU."
  ],
  [
    Status.MPS_MAX_CONNECTIONS_REACHED,
    "The MPS server has no connections to the GPU left. Lower CUDA_DEVICE_MAX_CONNECTIONS in its clients, or stop one of them."
  ]
])
