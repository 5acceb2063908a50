/**
 * Makes error text fit for a log. Each pattern starts only at a boundary or has bounded repeats, so the time is linear,
 * and only the start of a long text is read.
 */

export const MAX_LENGTH = 512
const MAX_READ = 8192
/** An error's message ends with what to do, so a long one loses its middle. */
const TAIL_LENGTH = 160
const GAP = " ... "

const SECRET = "<secret>"
const PATH = "<path>"

/** A quoted value, perhaps within a JSON string. One that is never closed runs to the end. */
const quoted = String.raw`\\"(?:[^\\]|\\{3}"|\\(?!"))*(?:\\")?|"(?:[^"\\]|\\[^])*"?|'(?:[^'\\]|\\[^])*'?`
const assignment = String.raw`\\?["']?[ \t]{0,8}(?:=>|[:=])\s{0,16}`
const secretName = String.raw`(?:token|secret|pass(?:word|wd|phrase)?|pwd|key|credential|signature|session|auth|\bsig)s?(?:[_.-]?(?:id|value|hash|base))?`

const pathCharacter = String.raw`(?:[^\s"'\x60<>|:;,()]|\(x86\)|'(?=\w))`
const pathRoot = String.raw`(?:file:[\\/]+(?:[a-z]:)?|(?:\\\\[?.]\\)?[a-z]:(?!//)[\\/]|\\\\|~[\w.-]{0,32}/|(?<!:(?=//))/)`
const word = String.raw`(?:[^\s"'\x60<>|:;,()\\/]{1,64}|\(x86\))`
/** A space is inside a path if a separator follows within three words, as in `Program Files (x86)\`. */
const afterSpace = String.raw`(?: ${word}){1,3}[\\/]${pathCharacter}*`

const rules: ReadonlyArray<readonly [pattern: string, replacement: string]> = [
  [String.raw`-----BEGIN [A-Z ]{0,40}-----[^]*?(?:-----END [A-Z ]{0,40}-----|$)`, SECRET],
  // The last @ ends the credentials, since a password may hold one, or a slash, unescaped.
  [String.raw`(://)(?:[^\s/:]{0,256}:\S{0,256}|[^\s/]{1,1024})@`, `$1${SECRET}@`],
  [String.raw`((?:authorization|cookie)${assignment})(?:${quoted}|[^\r\n]*)`, `$1${SECRET}`],
  [String.raw`\b(bearer[ \t]{1,8})[^\s"']+`, `$1${SECRET}`],
  [String.raw`\b(basic[ \t]{1,8})[\w+/]{12,}=*`, `$1${SECRET}`],
  [String.raw`(${secretName}${assignment})(?:${quoted}|\[[^\]]*\]?|\{[^}]*\}?|\S+)`, `$1${SECRET}`],
  [String.raw`((?<![\w-])--[\w-]{0,40}${secretName}[ \t]{1,8})(?:${quoted}|\S+)`, `$1${SECRET}`],
  // Tokens that are known by their look: JWT, GitHub, GitLab, npm, Hugging Face, Slack, API keys, and AWS.
  [
    String.raw`(?<![\w-])(?:eyJ|gh[pousr]_|github_pat_|glpat-|npm_|hf_|xox[a-z]-|sk[-_]|nvapi-|A[KS]IA)[\w.-]{16,}`,
    SECRET
  ],
  [String.raw`(["'\x60])${pathRoot}[^"'\x60\r\n]{1,1024}\1(?!\w)`, `$1${PATH}$1`],
  [String.raw`(?:(?<![\w.~/\\>-])|(?<=(?:^|\W)-[IL]|[-=]>))${pathRoot}${pathCharacter}+(?:${afterSpace})*`, PATH],
  // Once masked, the places that were searched for a library all read the same.
  [String.raw`(${PATH} \([^()]{1,200}\), )\1+`, "$1"],
  // Line breaks and terminal escapes could forge other log lines.
  [String.raw`[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+`, " "]
]

const patterns = rules.map(([pattern, replacement]) => [new RegExp(pattern, "gi"), replacement] as const)

/** The text up to its last whole word, because half a secret may no longer look like one. */
const start = (text: string): string => {
  if (text.length <= MAX_READ) return text
  let end = MAX_READ
  while (end > 0 && text.charCodeAt(end) > 0x20) end--
  return `${text.slice(0, end)}${GAP}`
}

const shorten = (text: string): string => {
  if (text.length <= MAX_LENGTH) return text
  const head = text.slice(0, MAX_LENGTH - TAIL_LENGTH - GAP.length).replace(/[\ud800-\udbff]$/, "")
  return head + GAP + text.slice(-TAIL_LENGTH).replace(/^[\udc00-\udfff]/, "")
}

/** One line of at most `MAX_LENGTH` characters, with absolute paths and what looks like a secret masked. */
export const sanitize = (text: string): string =>
  shorten(patterns.reduce((masked, [pattern, mask]) => masked.replace(pattern, mask), start(text)).trim())
