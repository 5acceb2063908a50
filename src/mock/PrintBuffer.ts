/** What kernels have printed. As on a GPU, it comes out at the next call that synchronizes, or when there is too much. */
const MAX_LENGTH = 2 ** 20

const printToStdout = (text: string): void => void process.stdout.write(text)

export class PrintBuffer {
  private texts: Array<string> = []
  private length = 0

  constructor(private readonly print = printToStdout) {}

  readonly add = (text: string): void => {
    this.texts.push(text)
    this.length += text.length
    if (this.length > MAX_LENGTH) this.flush()
  }

  flush(): void {
    const { texts } = this
    if (texts.length === 0) return
    this.texts = []
    this.length = 0
    for (const text of texts) this.print(text)
  }
}
