// A page for each patient, in their own language and in large print.
#import "common.typ": *
#show: sheet.with(14pt, 20mm)
#set par(leading: 0.7em, spacing: 1.1em)

#for own in data.pages {
  set text(
    font: own.page.fonts,
    lang: own.page.language,
    dir: if own.page.right_to_left { rtl } else { ltr },
  )
  page(one-page((width, height) => stack(
    spacing: 10mm,
    heading-row(20pt, about: own),
    block(width: 100%, {
      paragraphs(own.to.map(line => if line == "" { line } else { bold(line) }))
      par[#text(quiet, own.id.first()) #h(3mm) #own.id.last()]
    }),
    block(width: 100%, fill: rgb("#eef2f5"), inset: 5mm, bold(own.headline, size: 17pt)),
    block(width: 100%, paragraphs(own.lines)),
    block(width: 100%, stroke: (top: rule), inset: (top: 3mm), text(10.5pt, {
      paragraphs((own.page.warning, ..own.closing))
    })),
  )))
}
