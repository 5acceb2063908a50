/** Where a library of the CUDA toolkit may be: in a toolkit, a conda environment or a pip package. Nothing is loaded here. */
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path"
import type { Host } from "../ffi/Descriptor.js"
import { matching, statOf } from "./files.js"

export interface Search extends Host {
  /** A file or a folder that the user named. Nothing else is tried then. */
  readonly library: string | undefined
}

/** A search of this machine. `location` is the only file or folder to try, or empty for the usual places. */
export const searchFor = (location: string | undefined): Search => {
  const { arch, env, platform } = process
  return { arch, env, platform, library: location || undefined }
}

/** How to recognise one library. */
export interface Naming {
  /** Its folder under `nvidia/` in pip's packages for CUDA 12. Those for CUDA 13 share one folder. */
  readonly wheel: string
  readonly unixFile: RegExp
  readonly windowsFile: RegExp
  /** The names to give Linux's loader, newest first. */
  readonly sonames: ReadonlyArray<string>
}

/** The major version in a library's file name, or NaN. */
export const majorInName = (file: string): number => Number(/(?:\.so\.|64_)(\d\d?)/.exec(basename(file))?.[1])

/** A relative entry would load native code from the working directory. */
export const pathList = (value: string | undefined): Array<string> =>
  (value ?? "").split(delimiter).filter((entry) => isAbsolute(entry))

/** The folders of a toolkit, a conda environment or a pip package that hold libraries. */
const libraryFolders = ({ arch, platform }: Host, root: string): Array<string> => {
  const folders =
    platform === "win32"
      ? ["bin", "bin/x64", "bin/x86_64", "Library/bin", "Library/bin/x64"]
      : ["lib64", "lib", `targets/${arch === "arm64" ? "sbsa" : "x86_64"}-linux/lib`]
  return folders.map((folder) => join(root, folder))
}

const wheelFolders = (host: Host, wheel: string, sitePackages: string) =>
  ["cu13", wheel].flatMap((name) => libraryFolders(host, join(sitePackages, "nvidia", name)))

async function* foldersUnder(host: Host, wheel: string, root: string): AsyncGenerator<string> {
  yield* libraryFolders(host, root)
  if (host.platform === "win32") return yield* wheelFolders(host, wheel, join(root, "Lib", "site-packages"))
  for (const python of await matching(join(root, "lib"), /^python3/)) {
    for (const packages of await matching(python, /^(site|dist)-packages$/)) yield* wheelFolders(host, wheel, packages)
  }
}

/** The toolkits that the environment names. */
export const namedToolkits = ({ env }: Host) => [env["CUDA_HOME"], env["CUDA_PATH"]].flatMap(pathList)

/** The toolkits in the usual places. */
export const usualToolkits = async ({ platform }: Host): Promise<Array<string>> =>
  platform === "linux" ? ["/usr/local/cuda", ...(await matching("/usr/local", /^cuda-\d/)), "/opt/cuda"] : []

async function* folders(host: Host, wheel: string): AsyncGenerator<string> {
  const { arch, env, platform } = host
  for (const root of namedToolkits(host)) yield* libraryFolders(host, root)
  yield* pathList(platform === "win32" ? env["PATH"] : env["LD_LIBRARY_PATH"])
  for (const root of [env["CONDA_PREFIX"], env["VIRTUAL_ENV"]].flatMap(pathList)) yield* foldersUnder(host, wheel, root)
  for (const root of await usualToolkits(host)) yield* libraryFolders(host, root)
  if (platform === "linux") yield `/usr/lib/${arch === "arm64" ? "aarch64" : "x86_64"}-linux-gnu`
  for (const packages of pathList(env["PYTHONPATH"])) yield* wheelFolders(host, wheel, packages)
  // An environment that was never activated often has its programs on the path.
  const prefixes = pathList(env["PATH"]).map((bin) => dirname(bin))
  const user = pathList(env["HOME"]).map((home) => join(home, ".local"))
  const system = platform === "linux" ? ["/usr/local", "/usr"] : []
  for (const root of new Set([...prefixes, ...user, ...system])) yield* foldersUnder(host, wheel, root)
}

/** The folders to look in, best first. `wheel` is as in `Naming`. */
export async function* foldersOf(search: Search, wheel: string): AsyncGenerator<string> {
  if (search.library === undefined) return yield* folders(search, wheel)
  yield resolve(search.library)
  yield* foldersUnder(search, wheel, resolve(search.library))
}

/**
 * The files that exist and are named like the library, best first, and from one folder the newest of each major version.
 * The search goes only as far as it is read.
 */
export async function* libraryFiles(search: Search, naming: Naming): AsyncGenerator<string> {
  if (search.library !== undefined && (await statOf(search.library))?.isFile()) return yield resolve(search.library)
  const seen = new Set<string>()
  for await (const folder of foldersOf(search, naming.wheel)) {
    if (seen.has(folder)) continue
    seen.add(folder)
    const files = await matching(folder, search.platform === "win32" ? naming.windowsFile : naming.unixFile)
    const majors = files.map(majorInName)
    yield* files.filter((file, index) => majors.indexOf(majorInName(file)) === index)
  }
}

/** Everything to try, best first. A bare name is found by the system's loader. */
export const candidatesOf = async (search: Search, naming: Naming): Promise<Array<string>> => {
  const files: Array<string> = []
  for await (const file of libraryFiles(search, naming)) files.push(file)
  if (search.library === undefined) return search.platform === "linux" ? [...files, ...naming.sonames] : files
  return files.length > 0 ? files : [/[\\/]/.test(search.library) ? resolve(search.library) : search.library]
}
