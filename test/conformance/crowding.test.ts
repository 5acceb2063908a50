import { conformance } from "../support/conformance.js"
import { crowds } from "../support/crowding.js"

conformance("the event loop turns during", ({ test }) => {
  for (const [name, crowd] of Object.entries(crowds)) test(name, () => crowd)
})
