/** A page's server, in a process group of its own, as in a terminal. */
import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { type AddressInfo, createServer } from "node:net"

export const freePort = async (): Promise<number> => {
  const listener = createServer().listen(0, "127.0.0.1")
  await once(listener, "listening")
  const { port } = listener.address() as AddressInfo
  await once(listener.close(), "close")
  return port
}

export class Server {
  private readonly closed: Promise<unknown>
  private isRunning = true
  private errors = ""

  private constructor(readonly child: ChildProcess) {
    child.stderr!.on("data", (chunk) => (this.errors += chunk))
    this.closed = once(child, "close").finally(() => (this.isRunning = false))
  }

  /** Waits for the program's first output. If it ends instead, the error has what it wrote to stderr. */
  static async start(program: string, args: ReadonlyArray<string>, place: { cwd: string; env: NodeJS.ProcessEnv }) {
    const server = new Server(spawn(program, args, { ...place, detached: true, stdio: ["ignore", "pipe", "pipe"] }))
    await Promise.race([once(server.child.stdout!.resume(), "data"), server.closed])
    if (!server.isRunning) throw new Error(`The server ended with ${server.child.exitCode}:\n${server.errors}`)
    return server
  }

  /** Waits until every process of it has ended, and fails if any wrote to stderr. */
  async stop(signal: "SIGINT" | "SIGTERM"): Promise<void> {
    process.kill(-this.child.pid!, signal)
    await this.closed
    if (this.errors !== "") throw new Error(`The server wrote:\n${this.errors}`)
  }

  kill(): void {
    if (this.isRunning) process.kill(-this.child.pid!, "SIGKILL")
  }
}
