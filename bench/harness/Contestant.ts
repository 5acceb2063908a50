/**
 * A long-lived process that runs one round of a named work on request, so that contestants can alternate cheaply.
 *
 * It first prints `{"facts": {…}}`. Each line `WORK COUNT SIZE VERIFY` on its input is then answered with
 * `{"series": {"value": […]}}`. Instead of either it may print `{"missing": "why"}` or `{"error": "why"}`, and end.
 */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { createInterface } from "node:readline"

export interface Request {
  readonly work: string
  /** How many samples or items. */
  readonly count: number
  /** Operations in a burst, or bytes in a copy. */
  readonly size: number
  /** Whether to make the checks that are too slow for every round. */
  readonly verify: boolean
}

export type Series = Readonly<Record<string, ReadonlyArray<number>>>
export type Command = readonly [file: string, ...args: Array<string>]

interface Reply {
  readonly facts?: Record<string, unknown>
  readonly series?: Series
  readonly missing?: string
  readonly error?: string
}

/** Something that is not on this machine, which is a reason to skip and not a failure. */
export class Missing extends Error {}

const START_SECONDS = 40

export class Contestant {
  facts: Record<string, unknown> | undefined
  private child: ChildProcessWithoutNullStreams | undefined
  private lines: AsyncIterator<string> | undefined
  private ended: Promise<Error> | undefined
  private started: Promise<void> | undefined

  constructor(private readonly command: () => Command | Promise<Command>) {}

  /** A failure to start is remembered. After a failure in a round, the next use starts a new process. */
  start(): Promise<void> {
    return (this.started ??= this.spawn())
  }

  async run({ count, size, verify, work }: Request, seconds: number): Promise<Series> {
    await this.start()
    this.child?.stdin.write(`${work} ${count} ${size} ${Number(verify)}\n`)
    try {
      return (await this.read(seconds)).series ?? {}
    } catch (error) {
      this.started = undefined
      throw error
    }
  }

  async stop(): Promise<void> {
    this.child?.kill("SIGKILL")
    await this.ended
  }

  private async spawn(): Promise<void> {
    const [file, ...args] = await this.command()
    const child = (this.child = spawn(file, args))
    let log = ""
    child.stderr.on("data", (chunk: Buffer) => (log = (log + chunk.toString()).slice(-1000)))
    // A broken pipe is reported as the exit that caused it.
    child.stdin.on("error", () => {})
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(new Missing(error.message)))
      child.on("close", (code, signal) => resolve(new Error(`ended with ${signal ?? code}. ${log.trim()}`)))
    })
    this.lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
    this.facts = (await this.read(START_SECONDS)).facts
  }

  private async nextReply(): Promise<Reply> {
    for (;;) {
      const line = await this.lines?.next()
      if (line === undefined || line.done === true) throw await this.ended
      if (line.value.startsWith('{"')) return JSON.parse(line.value) as Reply
    }
  }

  private async read(seconds: number): Promise<Reply> {
    let timer: NodeJS.Timeout | undefined
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`gave no answer in ${seconds} s`)), seconds * 1000)
    })
    try {
      const reply = await Promise.race([this.nextReply(), late])
      if (reply.missing !== undefined) throw new Missing(reply.missing)
      if (reply.error !== undefined) throw new Error(reply.error)
      return reply
    } catch (error) {
      await this.stop()
      throw error
    } finally {
      clearTimeout(timer)
    }
  }
}
