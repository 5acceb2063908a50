/**
 * Does what a page says, in a folder of its own. It saves each block that follows "save this as", runs each `sh` block,
 * and compares the end of its output with a `text` block after it, in which `…` stands for anything.
 *
 * | Mark | The block |
 * | --- | --- |
 * | `effect3`, `effect4` | Is for that version alone |
 * | `gpu` | Needs a GPU. With none it must fail for that reason, and if it has a result, give that under `MOCK=1` |
 * | `server` | Runs from its first line of output until the next command has ended, and is then sent Ctrl-C |
 */
import assert from "node:assert/strict"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { type Ended, execute } from "../package/process.js"
import { type Block, blocksIn } from "./page.js"
import { freePort, Server } from "./Server.js"

export interface Options {
  readonly folder: string
  readonly effect: 3 | 4
  readonly hasGpu: boolean
  /** Changes to this process's environment. `undefined` unsets. */
  readonly env: NodeJS.ProcessEnv
  readonly log?: (text: string) => void
}

const patternOf = (text: string) =>
  new RegExp(`(^|\\n)${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", ".*")}$`)

export class Reader {
  /** It stands for the pages' port 3000, which may be taken. */
  port = 0
  private env: NodeJS.ProcessEnv
  private server: Server | undefined

  constructor(readonly options: Options) {
    mkdirSync(options.folder)
    const noDriver = options.hasGpu ? {} : { EFFECT_CUDA_LIBRARY: join(options.folder, "no-driver") }
    this.env = { MOCK: undefined, HOST: undefined, no_proxy: "127.0.0.1", ...noDriver, ...options.env }
  }

  async follow(markdown: string): Promise<void> {
    const { effect } = this.options
    this.port = await freePort()
    const adapted = markdown.replaceAll("3000", String(this.port)).replaceAll("effect@4", `effect@${effect}`)
    const blocks = blocksIn(adapted).filter(({ marks }) => !marks.includes(effect === 3 ? "effect4" : "effect3"))
    try {
      for (const [index, block] of blocks.entries()) {
        const next = blocks[index + 1]
        if (block.file !== undefined) this.save(block.file, block.text)
        else if (block.language === "sh") await this.command(block, next?.language === "text" ? next.text : undefined)
        else assert(block.language === "text" && blocks[index - 1]?.language === "sh", `Nothing checks:\n${block.text}`)
      }
      assert(this.server === undefined, "No command uses the last server")
    } finally {
      this.server?.kill()
    }
  }

  save(file: string, text: string): void {
    const path = join(this.options.folder, file)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text)
  }

  read(file: string): string {
    return readFileSync(join(this.options.folder, file), "utf8")
  }

  /** Runs commands until one fails. */
  run(commands: string, env: NodeJS.ProcessEnv = {}): Promise<Ended> {
    return execute("bash", ["-ec", commands], { cwd: this.options.folder, env: { ...this.env, ...env } })
  }

  /** What commands that must succeed printed. */
  async output(commands: string, env: NodeJS.ProcessEnv = {}): Promise<string> {
    const { status, stderr, stdout } = await this.run(commands, env)
    assert(status === 0, `${commands}\nended with ${status}:\n${stdout}\n${stderr}`)
    return stdout
  }

  /** Starts a command, and waits for its first line. */
  serve(command: string, env: NodeJS.ProcessEnv = {}): Promise<Server> {
    const place = { cwd: this.options.folder, env: { ...process.env, ...this.env, ...env } }
    return Server.start("bash", ["-ec", command], place)
  }

  private async command({ marks, text }: Block, expected: string | undefined): Promise<void> {
    this.options.log?.(`$ ${text}`)
    const lacksGpu = marks.includes("gpu") && !this.options.hasGpu
    const env = lacksGpu ? { MOCK: "1" } : {}
    if (lacksGpu) await this.failsWithNoDriver(text)
    if (marks.includes("server")) {
      this.server = await this.serve(text, env)
      return
    }
    if (lacksGpu && expected === undefined) return

    const printed = await this.output(text, env)
    this.options.log?.(printed)
    if (expected !== undefined) assert.match(printed, patternOf(expected))
    await this.keepExports(text)
    await this.server?.stop("SIGINT")
    this.server = undefined
  }

  /** The message names the file that was tried, so the command got as far as loading the driver. */
  private async failsWithNoDriver(commands: string): Promise<void> {
    const { status, stderr, stdout } = await this.run(commands)
    assert.equal(status, 1, stdout + stderr)
    assert.match(stdout + stderr, /\/no-driver/)
  }

  /** Each block has a shell of its own, where a reader has one for all. */
  private async keepExports(commands: string): Promise<void> {
    for (const [line, name = ""] of commands.matchAll(/^export (\w+)=.*/gm)) {
      this.env = { ...this.env, [name]: await this.output(`${line}\nprintf %s "$${name}"`) }
    }
  }
}
