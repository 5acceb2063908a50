import type { Diagnostic } from "../errors/details.js"

/** `file(12): warning #177-D: message` */
const fromParser = /^(\S.*?)\((\d+)\): (?:[a-z-]+ )?(error|warning|remark)(?: #[\w-]+)?: (.*)$/i
/** `ptxas error   : message`, `nvrtc: error: message`. A line number there is the PTX's, which the user never sees. */
const fromTool =
  /^(?:(?:ptxas|nvrtc|libnvvm)\b[^:]*?:? ?)?\b(?:[a-z-]+ )?(error|fatal|warning|remark)(?: #[\w-]+)? *: (.*)$/i

/** The file that NVRTC makes up to hold name expressions. */
const nameMap = "__nv_name_map"

const severityOf = (word: string) => word.toLowerCase().replace("fatal", "error") as Diagnostic["severity"]

/** The messages in a log. Source excerpts and instantiation traces, which are indented, are left to the log. */
export const parseDiagnostics = (log: string): Array<Diagnostic> =>
  log.split(/\r?\n/).flatMap((text): Array<Diagnostic> => {
    const [, file, line, severity, message] = fromParser.exec(text) ?? []
    if (severity !== undefined && message !== undefined) {
      const place = file === nameMap ? { file: undefined, line: undefined } : { file, line: Number(line) }
      return [{ severity: severityOf(severity), ...place, message }]
    }
    const [, level, said] = fromTool.exec(text) ?? []
    if (level === undefined || said === undefined || /^The warnings can be suppressed|^Ptx assembly aborted/.test(said))
      return []
    return [{ severity: severityOf(level), file: undefined, line: undefined, message: said }]
  })
