// In large print, as its reader may not see well.
#import "common.typ": *
#show: sheet.with(12pt, 17mm)
#set par(leading: 0.7em, spacing: 0.9em)
#set list(spacing: 0.8em, body-indent: 0.6em)

#let section(title, body) = block(width: 100%, {
  par(bold(title, size: 13.5pt, fill: rgb("#0b5c8a")))
  body
})
#let labelled(rows) = grid(
  columns: (auto, 1fr),
  column-gutter: 5mm,
  row-gutter: 0.85em,
  ..rows.flatten(),
)

#one-page(largest: 1.15, (width, height) => stack(
  spacing: 5.5mm,
  heading-row(18pt),
  labelled(data.about.map(((label, value)) => (text(quiet, label), bold(value)))),
  ..if warning != none { (warning,) },
  panel(data.colours, (x: 5mm, y: 4.5mm), {
    par(bold(data.headline, size: 17pt, fill: rgb(data.colours.first())))
    v(1mm)
    text(13pt, paragraphs(data.steps))
  }),
  section(data.found.title, {
    grid(
      columns: (auto, 1fr),
      inset: (x, y) => (y: 2.8mm, x: if x > 0 { 5mm } else { 0mm }),
      stroke: (bottom: rule),
      ..data.found.eyes.map(((eye, lines)) => (bold(eye), paragraphs(lines))).flatten(),
    )
    paragraphs(data.found.lines)
  }),
  block(stroke: 1pt + ink, inset: 4mm, width: 100%, section(data.signs.title, list(..data.signs.lines))),
  text(10.5pt, grid(
    columns: (1fr, 1fr),
    column-gutter: 6mm,
    ..data.scope.map(((title, lines)) => { par(bold(title)); list(..lines) }),
  )),
  block(width: 100%, stroke: (top: rule), inset: (top: 3mm), text(10.5pt, {
    par(bold(data.signature))
    paragraphs(data.closing)
    text(8pt, quiet, par(data.reference))
  })),
))
