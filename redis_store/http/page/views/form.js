// The controls of a field, each with its label, its hints and its errors.

import { parseNumber, typedNumber } from "../forms/numbers.js";
import { emptyDraft, isBlank, toDraft } from "../forms/values.js";
import { Button, Hint, html, Warning } from "./html.js";
import { marked, spelled } from "./text.js";

const MOST_RADIOS = 5;
const SHORT_TEXT = 100;
const INPUT_MODES = { email: "email", uri: "url" };
const FORMAT_HINTS = new Map([
  ["time", "Such as 14:30, or with its zone 14:30+01:00."],
  ["duration", "Such as P3D for three days, or PT90M for 90 minutes."],
]);
const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

export const CONTROLS = ":is(input, select, textarea)";

const isOptional = (field) => !field.isRequired || field.isNullable;

export const within = (faults, step) =>
  faults.filter(({ path }) => path[0] === step).map((f) => ({ ...f, path: f.path.slice(1) }));

function limitsOf({ kind, schema, isNaive }) {
  const limits = {
    minimum: "at least",
    exclusiveMinimum: "more than",
    maximum: "at most",
    exclusiveMaximum: "less than",
  };
  const said = Object.entries(limits)
    .filter(([key]) => typeof schema[key] === "number")
    .map(([key, words]) => `${words} ${typedNumber(schema[key])}`);
  if (said.length) return `${said.join(", ").replace(/^./, (first) => first.toUpperCase())}.`;
  if (kind === "date-time") return isNaive ? null : `In your time zone, ${ZONE}.`;
  return kind === "json" ? "As JSON." : FORMAT_HINTS.get(schema.format);
}

function hintOf(field) {
  const [{ description }, limits] = [field.schema, limitsOf(field)];
  if (!description || !limits) return description || limits;
  return `${description.replace(/[\p{L}\p{N})]$/u, "$&.")} ${limits}`;
}

// Says how a number was understood, where there is anything to understand.
function readingOf(field, { text }) {
  const number = field.kind === "number" ? parseNumber(text, field.isInteger) : undefined;
  return number !== undefined &&
    /^\d+[.,]\d{3}$|\d\D\d+\D\d/.test(text.trim()) &&
    typedNumber(number) !== text.trim()
    ? `Read as ${typedNumber(number)}.`
    : null;
}

function TextControl({ field, draft: { text }, onChange, attributes }) {
  const { kind, schema } = field;
  const shared = {
    ...attributes,
    value: text,
    autocomplete: "off",
    onInput: ({ target }) => onChange({ text: target.value }),
  };
  if (kind === "date") return html`<input type="date" ...${shared} />`;
  if (kind === "date-time")
    return html`<input type="datetime-local" step=${text.length > 16 ? 1 : 60} ...${shared} />`;
  // A phone's keypad for numbers has no minus.
  const isUnsigned = (schema.minimum ?? schema.exclusiveMinimum) >= 0;
  if (kind === "number")
    return html`<input inputmode=${isUnsigned ? "decimal" : "text"} ...${shared} />`;
  if (
    kind === "text" &&
    !text.includes("\n") &&
    (schema.format || schema.maxLength <= SHORT_TEXT)
  ) {
    return html`<input dir="auto" inputmode=${INPUT_MODES[schema.format]} ...${shared} />`;
  }
  const rows = Math.max(text.split("\n").length, field.rows ?? (kind === "json" ? 3 : 1));
  const look =
    kind === "json" ? { class: "code", spellcheck: false } : { class: field.rows && "roomy" };
  return html`<textarea dir="auto" rows=${rows} ...${look} ...${shared} />`;
}

function Menu({ field, draft: { chosen }, onChange, attributes }) {
  const choose = ({ target }) => onChange({ chosen: target.value ? [Number(target.value)] : [] });
  return html`<select ...${attributes} value=${String(chosen[0] ?? "")} onChange=${choose}>
    <option value="">Choose…</option>
    ${field.options.map(({ label }, i) => html`<option value=${i}>${spelled(label)}</option>`)}
  </select>`;
}

const Clear = ({ field, onChange }) => html`<${Button} class="link"
  aria-label=${`Clear ${field.label}`} onClick=${() => onChange(emptyDraft(field))}>Clear<//>`;

function Options({ field, draft: { chosen }, onChange, id }) {
  const isSingle = field.kind === "choice";
  const toggled = (i) =>
    chosen.includes(i)
      ? chosen.filter((other) => other !== i)
      : [...chosen, i].sort((a, b) => a - b);
  const option = ({ label }, i) => html`<label>
    <input type=${isSingle ? "radio" : "checkbox"} name=${id} checked=${chosen.includes(i)}
      onChange=${() => onChange({ chosen: isSingle ? [i] : toggled(i) })} />
    <bdi>${marked(label, true)}</bdi>
  </label>`;
  const mayBeEmpty = field.isNullable || (!field.isRequired && field.schema.default === undefined);
  const mayClear = isSingle && mayBeEmpty && chosen.length > 0;
  return html`<div class="options">
    ${field.options.map(option)}
    ${mayClear && html`<${Clear} field=${field} onChange=${onChange} />`}
  </div>`;
}

function Members({ field, draft, onChange, faults, id }) {
  const { fields, others } = draft;
  const members = field.fields.map((inner, i) => {
    const change = (changed, path = []) =>
      onChange({ fields: fields.with(i, changed), others }, [inner.key, ...path]);
    return html`<${Field} field=${inner} draft=${fields[i]} id=${`${id}-${i}`}
      faults=${within(faults, inner.key)} onChange=${change} />`;
  });
  const mayClear = isOptional(field) && !isBlank(draft);
  return html`${members}${mayClear && html`<${Clear} field=${field} onChange=${onChange} />`}`;
}

function Items({ field, draft: { items }, onChange, faults, id }) {
  const add = () => {
    onChange({ items: [...items, toDraft(field.item, undefined, true)] });
    queueMicrotask(() =>
      document.querySelector(`#${id}-${items.length}-field ${CONTROLS}`)?.focus(),
    );
  };
  const itemView = (item, i) => {
    const label = `${field.label} ${i + 1}`;
    const change = (changed, path = []) =>
      onChange({ items: items.with(i, changed) }, [i, ...path]);
    const remove = () => {
      onChange({ items: items.toSpliced(i, 1) });
      document.getElementById(`${id}-add`).focus();
    };
    return html`<div class="item">
      <${Field} field=${{ ...field.item, label }} draft=${item} id=${`${id}-${i}`}
        faults=${within(faults, i)} onChange=${change} />
      <${Button} class="small" aria-label=${`Remove ${label}`} onClick=${remove}>Remove<//>
    </div>`;
  };
  return html`
    ${items.map(itemView)}
    <${Button} class="small" id=${`${id}-add`} aria-label=${`Add to ${field.label}`} onClick=${add}>
      Add
    <//>
  `;
}

function Union({ field, draft: { chosen, variant }, onChange, faults, id }) {
  const variantOf = ([index]) => field.options[index]?.variant;
  const choose = ({ chosen }) =>
    onChange({ chosen, variant: variantOf(chosen) && toDraft(variantOf(chosen), undefined, true) });
  const change = (changed, path) => onChange({ chosen, variant: changed }, path);
  return html`
    <${Options} field=${{ ...field, kind: "choice" }} draft=${{ chosen }} id=${id} onChange=${choose} />
    ${
      variant &&
      html`<${Members} field=${variantOf(chosen)} draft=${variant} id=${id}
      faults=${faults} onChange=${change} />`
    }
  `;
}

function groupControlOf({ kind, options }) {
  if (kind === "union") return Union;
  if (kind === "object") return Members;
  if (kind === "list") return Items;
  return kind === "choices" || (kind === "choice" && options.length <= MOST_RADIOS)
    ? Options
    : null;
}

// A field shows the faults that no field inside it takes.
function errorsOf(field, draft, faults) {
  const { fields } =
    field.kind === "union" ? (field.options[draft.chosen[0]]?.variant ?? {}) : field;
  const isPassedOn = ({ path: [step] }) =>
    fields?.some(({ key }) => key === step) || step < draft.items?.length;
  const worded = ({ path, message }) => (path.length ? `${path.join(" › ")}: ${message}` : message);
  return faults.filter((fault) => !isPassedOn(fault)).map(worded);
}

// `onChange` gets the new draft and the path of what changed. All paths start at this field.
export function Field(props) {
  const { field, draft, faults, id } = props;
  const errors = errorsOf(field, draft, faults);
  const hint = hintOf(field);
  const optional = isOptional(field) && html` <span class="optional">(optional)</span>`;
  const label = html`<bdi>${marked(field.label, true)}</bdi>${optional}`;
  const above = hint && html`<${Hint} id=${`${id}-hint`} dir="auto">${marked(hint, true)}<//>`;
  const below = html`<div id=${`${id}-errors`}>
    ${errors.map((error) => html`<${Warning} dir="auto">${marked(error, true)}<//>`)}
  </div>`;
  const describedBy = `${hint ? `${id}-hint ` : ""}${id}-errors`;
  const frame = {
    id: `${id}-field`,
    class: `field of-${field.kind}${errors.length ? " invalid" : ""}`,
  };
  const Group = groupControlOf(field);
  if (Group) {
    return html`<fieldset ...${frame} aria-describedby=${describedBy}>
      <legend>${label}</legend>
      ${above}<${Group} ...${props} />${below}
    </fieldset>`;
  }
  const attributes = {
    id,
    "aria-describedby": describedBy,
    "aria-invalid": errors.length > 0,
    "aria-required": !isOptional(field),
  };
  return html`<div ...${frame}>
    <label for=${id}>${label}</label>
    ${above}
    <${field.kind === "choice" ? Menu : TextControl} ...${props} attributes=${attributes} />
    ${field.kind === "number" && html`<${Hint} role="status">${readingOf(field, draft)}<//>`}
    ${below}
  </div>`;
}
