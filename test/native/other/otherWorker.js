import { serveCalls } from "../../../src/native/ffi/serveCalls.js"

serveCalls((_api, _context, call) => call())
