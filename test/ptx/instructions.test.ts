import { instructionSuites } from "./instructionSuites.js"
import { compareWithGpu } from "./recordings.js"

instructionSuites.forEach(compareWithGpu)
