#import "common.typ": *
#show: sheet.with(9pt, 13mm)

#let (gap, least-photograph, least-close-up, most-close-up) = (3.5mm, 66mm, 20mm, 44mm)
#let picture(name, ..style) = image(bytes(json(name)), ..style)

// The right eye is on the viewer's left in every language.
#let by-eye(..arguments) = context {
  let own = text.dir
  set text(dir: ltr)
  let cells = arguments.pos().map(cell => text(dir: own, align(start, cell)))
  grid(columns: (1fr, 1fr), column-gutter: gap, ..arguments.named(), ..cells)
}

#let above = stack(
  spacing: gap,
  heading-row(15pt),
  grid(
    columns: (1fr, auto),
    column-gutter: 6mm,
    align: (start, end),
    { par(bold(data.patient, size: 11.5pt)); text(10.5pt, paragraphs((data.details,))) },
    { set text(8.5pt, quiet); set par(spacing: 0.62em); paragraphs(data.days) },
  ),
  ..if warning != none { (warning,) },
  panel(data.colours, (x: 4mm, y: 3.2mm), {
    set text(10.5pt)
    grid(
      columns: (auto, 1fr),
      column-gutter: 6mm,
      align: (start + bottom, end + bottom),
      bold(data.outcome, size: 18pt, fill: rgb(data.colours.first())),
      bold(data.when, size: 11.5pt),
    )
    v(0.8mm)
    paragraphs(data.advice)
    text(8.5pt, quiet, paragraphs((data.scope,)))
    text(9pt, paragraphs((data.status,)))
  }),
  block(text(9.5pt, paragraphs((data.vision, ..data.review)))),
  4.5mm,
  by-eye(..data.eyes.map(eye => bold(eye.title, size: 11pt))),
)

#let photograph(eye, side) = block(
  width: 100%,
  height: side,
  fill: if eye.photograph == none { luma(240) } else { black },
  align(center + horizon, if eye.photograph == none { bold(eye.instead, size: 11pt) } else {
    picture(eye.photograph, height: side, alt: eye.title)
  }),
)

#let answer(found) = if found != none {
  set par(spacing: 0.62em)
  par(if found.refers { bold(found.text, fill: rgb(data.found_colour)) } else { found.text })
  text(8pt, quiet, paragraphs((found.change,)))
}

#let close-ups(eye, side) = grid(
  columns: (side,) * eye.close_ups.len(),
  gutter: 1.2mm,
  ..eye.close_ups.map(each => stack(
    spacing: 1mm,
    picture(each.picture, width: 100%, alt: each.caption),
    text(7pt, quiet, each.caption),
  )),
)

#let below(close-up) = stack(
  spacing: gap,
  by-eye(
    inset: (y: 1.5mm),
    stroke: (bottom: rule),
    ..array.zip(..data.eyes.map(eye => eye.answers)).filter(row => row != (none, none)).flatten().map(answer),
  ),
  ..if data.eyes.any(eye => eye.warnings != ()) {
    (by-eye(..data.eyes.map(eye => text(8pt, quiet, paragraphs(eye.warnings)))),)
  },
  by-eye(..data.eyes.map(eye => close-ups(eye, close-up))),
  ..if data.request != "" { (block(bold(data.request)),) },
  block(text(7.5pt, { par(data.disclaimer); text(quiet, par(data.origin)) })),
)

// The photographs take what height the words leave, and the close-ups what is still spare.
#one-page((width, height) => {
  let (column, most) = ((width - gap) / 2, calc.max(1, ..data.eyes.map(eye => eye.close_ups.len())))
  let widest = calc.min(most-close-up, column / most - 1.2mm)
  let least = calc.min(least-close-up, widest)
  let spare = height - measure(stack(above, below(least)), width: width).height - 3mm
  let side = calc.min(calc.max(spare, least-photograph), column)
  if data.eyes.all(eye => eye.photograph == none) { side = least-close-up }
  let close-up = calc.min(least + calc.max(0mm, spare - side), widest)
  stack(above, 2mm, by-eye(..data.eyes.map(eye => photograph(eye, side))), 1mm, below(close-up))
})
