// What the report and the letter share. Every word comes from data.json.

#let data = json("data.json")
#let (ink, quiet, rule) = (rgb("#16232e"), rgb("#4f5f6b"), 0.5pt + rgb("#c9d3da"))

#let sheet(size, margin, body) = {
  set document(title: data.title, author: "Funduscope")
  set page(paper: "a4", margin: margin)
  set text(
    font: data.page.fonts,
    fallback: false,
    size: size,
    fill: ink,
    lang: data.page.language,
    dir: if data.page.right_to_left { rtl } else { ltr },
    hyphenate: false,
    top-edge: 0.72em, // the same in every font, so that lines stay level
  )
  set par(spacing: 0.8em, leading: 0.62em)
  // A word too long for its line may break anywhere, or its end would run off the page.
  show regex("[!-~\p{Latin}\p{Greek}\p{Cyrillic}]{34,}"): word => word.text.clusters().map(box).join()
  body
}

#let bold(body, ..style) = text(weight: "bold", ..style, body)
#let paragraphs(lines) = for line in lines.filter(line => line != "") { par(line) }

#let heading-row(size, about: data) = block(width: 100%, stroke: (bottom: rule), inset: (bottom: 2.5mm), grid(
  columns: (auto, 1fr),
  column-gutter: 8mm,
  align: (start + bottom, end + bottom),
  bold(about.title, size: size), text(about.clinic, fill: quiet),
))

#let warning = if data.page.warning != "" {
  block(stroke: 1pt + ink, inset: 2mm, width: 100%, bold(data.page.warning, size: 0.9em))
}

#let panel(colours, inset, body) = {
  let (strong, pale) = colours.map(rgb)
  let side = if data.page.right_to_left { "right" } else { "left" }
  block(width: 100%, fill: pale, stroke: ((side): 4pt + strong), inset: inset, body)
}

// However long the names and notes, it shrinks until it fits. `body` is given the width and the
// height that it has, and may use up what is spare.
#let one-page(body, largest: 1) = layout(room => {
  let at(factor) = {
    let (width, height) = (room.width / factor, room.height / factor)
    block(width: width, align(start, body(width, height)))
  }
  let factor = largest
  while measure(at(factor)).height * factor > room.height + 0.5pt { factor *= 0.96 }
  place(top + left, scale(factor * 100%, origin: top + left, reflow: true, at(factor)))
})
