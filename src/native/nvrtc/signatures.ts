/** NVRTC's calls and statuses. A test compares them with nvrtc.h. */
import type { Signatures } from "../ffi/signature.js"

export const signatures = {
  nvrtcVersion: ["int*", "int*"],
  nvrtcGetNumSupportedArchs: ["int*"],
  nvrtcGetSupportedArchs: ["bytes"],

  nvrtcCreateProgram: ["handle*", "string", "string", "int", "strings", "strings"],
  nvrtcDestroyProgram: ["bytes"],
  nvrtcAddNameExpression: ["handle", "string"],
  nvrtcCompileProgram: ["handle", "int", "strings"],

  nvrtcGetProgramLogSize: ["handle", "u64*"],
  nvrtcGetProgramLog: ["handle", "bytes"],
  nvrtcGetCUBINSize: ["handle", "u64*"],
  nvrtcGetCUBIN: ["handle", "bytes"],
  nvrtcGetPTXSize: ["handle", "u64*"],
  nvrtcGetPTX: ["handle", "bytes"],
  nvrtcGetLoweredName: ["handle", "string", "bytes"]
} as const satisfies Signatures

/** Every `nvrtcResult`, named as in nvrtc.h without its `NVRTC_` or `NVRTC_ERROR_` prefix. */
export const NvrtcStatus = {
  SUCCESS: 0,
  OUT_OF_MEMORY: 1,
  PROGRAM_CREATION_FAILURE: 2,
  INVALID_INPUT: 3,
  INVALID_PROGRAM: 4,
  INVALID_OPTION: 5,
  COMPILATION: 6,
  BUILTIN_OPERATION_FAILURE: 7,
  NO_NAME_EXPRESSIONS_AFTER_COMPILATION: 8,
  NO_LOWERED_NAMES_BEFORE_COMPILATION: 9,
  NAME_EXPRESSION_NOT_VALID: 10,
  INTERNAL_ERROR: 11,
  TIME_FILE_WRITE_FAILED: 12,
  NO_PCH_CREATE_ATTEMPTED: 13,
  PCH_CREATE_HEAP_EXHAUSTED: 14,
  PCH_CREATE: 15,
  CANCELLED: 16,
  TIME_TRACE_FILE_WRITE_FAILED: 17
} as const
