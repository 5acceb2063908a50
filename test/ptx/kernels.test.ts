import { kernelSuites } from "./kernelSuites.js"
import { compareWithGpu, expectNoRaces } from "./recordings.js"

kernelSuites.forEach(compareWithGpu)
kernelSuites.forEach(expectNoRaces)
