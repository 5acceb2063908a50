import { fileURLToPath } from "node:url"

/** A path, or that of a `file:` URL such as `new URL("kernel.cu", import.meta.url)`. `undefined` for anything else. */
export const localPath = (file: unknown): string | undefined => {
  try {
    const path = typeof file === "string" && !file.startsWith("file://") ? file : fileURLToPath(file as string | URL)
    return path === "" || /[\0\r\n]/.test(path) ? undefined : path
  } catch {
    return undefined
  }
}
