/** Checks of PTX, cubins and fatbins. The driver takes an image with no length, so these run before it sees one. */
export { explainLoadFailure, explainMissingKernel, type LoadFacts } from "./explain.js"
export { inspectImage, unlessRefused } from "./inspect.js"
export { prepareImage } from "./prepare.js"
export { checkImageSize, ImageError, maxImageBytes } from "./types.js"
export type { Image, ImageInfo, ImageInput, ImageKind, KernelInfo, ParamLayout } from "./types.js"
