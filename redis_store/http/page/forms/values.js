// Between a JSON value and the draft of its field.
//
// A draft has `text`, `chosen`, `items` or `fields`; a union's has `chosen` and `variant`. Until it
// is edited it also has the `value` that it was made from, so what nobody touched is sent exactly
// as it came.

import { isEqual, isExactNumber, isRecord, own, parseJson } from "../model/json.js";
import { parseNumber, plainNumber, typedNumber } from "./numbers.js";

const EXACT_DIGITS = 15; // of a double

const isNumber = (value) => typeof value === "number" || isExactNumber(value);

function localTime(text) {
  const time = new Date(text);
  if (Number.isNaN(time.getTime())) return "";
  return new Date(time - time.getTimezoneOffset() * 60_000)
    .toISOString()
    .slice(0, 19)
    .replace(/:00$/, "");
}

function textOf({ kind, isDecimal }, value) {
  if (value === undefined || (value === null && kind !== "json")) return "";
  if (kind === "number" && isNumber(value)) return typedNumber(value);
  if (isDecimal && typeof value === "string") return typedNumber(value);
  if (kind === "date-time") return localTime(value);
  return typeof value === "string" && kind !== "json" ? value : JSON.stringify(value, null, 2);
}

// `withDefaults` is for a new answer. An edit must not gain values that the original did not have.
export function toDraft(field, given, withDefaults = false) {
  const value = given === undefined && withDefaults ? (field.schema.default ?? undefined) : given;
  return { ...partsOf(field, value, withDefaults), value, isUntouched: true };
}

export const emptyDraft = (field) => partsOf(field, undefined, false);

function partsOf(field, value, withDefaults) {
  const items = Array.isArray(value) ? value : [];
  switch (field.kind) {
    case "object": {
      const goesOn = withDefaults && field.isRequired && value === undefined;
      const fields = field.fields.map((inner) => toDraft(inner, own(value, inner.key), goesOn));
      const isOther = ([key]) => !field.fields.some((inner) => inner.key === key);
      return { fields, others: Object.entries(isRecord(value) ? value : {}).filter(isOther) };
    }
    case "union": {
      const index = field.options.findIndex((option) => option.value === own(value, field.tag));
      if (index < 0) return { chosen: [] };
      const { [field.tag]: _, ...members } = value;
      return { chosen: [index], variant: toDraft(field.options[index].variant, members) };
    }
    case "list":
      return { items: items.map((item) => toDraft(field.item, item)) };
    case "choice":
    case "choices": {
      const wanted = field.kind === "choice" ? [value] : items;
      const indexOf = (item) => field.options.findIndex((option) => isEqual(option.value, item));
      return { chosen: wanted.map(indexOf).filter((index) => index >= 0) };
    }
    default:
      return { text: textOf(field, value) };
  }
}

export function isBlank({ text, chosen, items, fields, others }) {
  if (fields) return fields.every(isBlank) && !others.length;
  return !(text?.trim() ?? chosen ?? items).length;
}

function readText(field, text, fail) {
  switch (field.kind) {
    case "number": {
      const number = parseNumber(text, field.isInteger);
      if (number === undefined)
        return fail(`Write a number, such as ${typedNumber(field.isInteger ? 1250 : 1250.5)}.`);
      if (field.isDecimal && text.match(/\p{Nd}/gu).length > EXACT_DIGITS) return plainNumber(text);
      return field.isInteger && typeof number === "number" && number % 1
        ? fail("Write a whole number.")
        : number;
    }
    case "date-time":
      if (Number.isNaN(Date.parse(text))) return fail("Choose a date and a time.");
      if (field.isNaive) return text.replace(/T\d\d:\d\d$/, "$&:00");
      return new Date(text).toISOString().replace(".000", "");
    case "json":
      try {
        return parseJson(text);
      } catch (error) {
        return fail(`This is not valid JSON, where text needs double quotes. ${error.message}`);
      }
    default:
      return text.trim().includes("\n") ? text : text.trim();
  }
}

// Undefined for a field that is left out. Adds what cannot be read to `faults`.
export function toValue(field, draft, path, faults) {
  const fail = (message) => void faults.push({ path, message, isBlank: isBlank(draft) });
  if (draft.isUntouched && (draft.value !== undefined || !field.isRequired)) return draft.value;
  if (isBlank(draft)) {
    // Left out, a field would take its default, which is not what emptying it means.
    const needsValue = field.isRequired || (field.schema.default ?? null) !== null;
    if (needsValue && field.isNullable) return null;
    if (needsValue && !field.isRequired && field.kind === "text") return "";
    const isCollection = field.kind === "list" || field.kind === "choices";
    if (!(isCollection ? needsValue : field.isRequired)) return undefined;
    if (field.kind === "choice" || field.kind === "union") return fail("Choose one.");
    if (draft.text !== undefined) return fail("Fill this in.");
  }
  switch (field.kind) {
    case "object": {
      const entries = field.fields.map((inner, i) => [
        inner.key,
        toValue(inner, draft.fields[i], [...path, inner.key], faults),
      ]);
      return Object.fromEntries([
        ...entries.filter(([, value]) => value !== undefined),
        ...draft.others,
      ]);
    }
    case "union": {
      const { value, variant } = field.options[draft.chosen[0]];
      return { [field.tag]: value, ...toValue(variant, draft.variant, path, faults) };
    }
    case "list":
      return draft.items.map((item, i) => toValue(field.item, item, [...path, i], faults));
    case "choice":
      return field.options[draft.chosen[0]].value;
    case "choices":
      return draft.chosen.map((index) => field.options[index].value);
    default:
      return readText(field, draft.text, fail);
  }
}
