/** A plugin for typedoc, which takes out of the API reference what only the compiler needs. */
import {
  Converter,
  DeclarationReflection,
  makeRecursiveVisitor,
  ReferenceType,
  ReflectionKind,
  Type,
  TypeOperatorType,
  TypeParameterReflection
} from "typedoc"

/**
 * The compiler forgets the name `ElementType`, and keeps its definition.
 * @param {import("typedoc").SomeType} type
 */
const isElementType = (type) =>
  type instanceof TypeOperatorType &&
  type.operator === "keyof" &&
  type.target instanceof ReferenceType &&
  type.target.name === "Arrays" &&
  type.target.reflection !== undefined

/**
 * A field under a symbol only carries a type, and an error's inherited constructor repeats its fields.
 * @param {DeclarationReflection} member
 */
const isNoise = (member) =>
  member.name.startsWith("[") || (member.kindOf(ReflectionKind.Constructor) && member.inheritedFrom !== undefined)

/** @param {import("typedoc").ProjectReflection} project */
const tidy = (project) => {
  const elementType = project.getChildByName(["effect-cuda", "Element", "ElementType"])
  if (elementType === undefined) throw new Error("Element.ElementType is not in the reference")
  /** @param {import("typedoc").SomeType} type */
  const named = (type) =>
    isElementType(type) ? ReferenceType.createResolvedReference(elementType.name, elementType, project) : type
  const nameArguments = makeRecursiveVisitor({
    reference(type) {
      if (type.typeArguments !== undefined) type.typeArguments = type.typeArguments.map(named)
    }
  })
  for (const reflection of Object.values(project.reflections)) {
    if ("type" in reflection && reflection.type instanceof Type) reflection.type.visit(nameArguments)
    if (reflection instanceof TypeParameterReflection) {
      if (reflection.type !== undefined) reflection.type = named(reflection.type)
      if (reflection.default !== undefined) reflection.default = named(reflection.default)
    }
    if (!(reflection instanceof DeclarationReflection)) continue
    // What a constant is assigned from is a private name.
    delete reflection.defaultValue
    if (isNoise(reflection)) project.removeReflection(reflection)
  }
}

/** @param {import("typedoc").Application} app */
export const load = (app) => app.converter.on(Converter.EVENT_RESOLVE_BEGIN, ({ project }) => tidy(project))
