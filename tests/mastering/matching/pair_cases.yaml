# Two records alone in a workspace, and the decision they should get. Model-labelled.
# A column's meaning is its name, less any trailing number. `right` is `left` with these changes.

person:
  - title: one e-mail in any letter case is exact
    left: {name: Ann Lee, email: ann.lee@example.org}
    right: {name: A. Lee, email: " Ann.Lee+shop@Example.org"}
    expect: merge
    method: exact:email
  - title: a work e-mail in one source is the home e-mail in another
    left: {name: Ann Lee, email1: ann@work.example, email2: ann@home.example}
    right: {email1: ann@home.example, email2: null}
    expect: merge
    method: exact:email
  - title: a national id ignores punctuation and leading zeros
    left: {name: Ann Lee, national_id: 078-05-1121}
    right: {national_id: "78051121"}
    expect: merge
    method: exact:national_id
  - title: a new family name does not undo an exact rule
    left: {name: Ann Lee, email: ann@example.org}
    right: {name: Ann Okafor}
    expect: merge
  - title: spouses share an inbox
    left: {name: John Smith, email: smiths@example.org}
    right: {name: Mary Smith}
    expect: review
    reason: given names differ
  - title: strangers share a national id
    left: {name: John Smith, national_id: "482913", birth_date: 1950-03-04}
    right: {name: Priya Raman, birth_date: 1988-11-23}
    expect: review
  - title: one national id and two birth dates
    left: {name: John Smith, national_id: "482913", birth_date: 1950-03-04}
    right: {birth_date: 1957-11-23}
    expect: review
    reason: birth dates differ
  - title: one name and birth date but two national ids
    left: {name: John Smith, national_id: "482913775", birth_date: 1950-03-04, address: 4 Elm St}
    right: {national_id: "917364028"}
    expect: review
    reason: ids differ
  - title: a role mailbox joins nobody
    left: {name: John Smith, email: info@example.org}
    right: {name: Priya Raman}
    expect: reject
  - title: placeholders join nobody
    left: {name: John Smith, national_id: 000-00-0000, email: n/a, phone: "9999999999", birth_date: 1900-01-01}
    right: {name: Priya Raman}
    expect: reject
  - title: placeholders separate nobody
    left: {name: John Smith, address: 4 Elm St, birth_date: 1950-03-04, national_id: "482913775"}
    right: {birth_date: 1900-01-01, national_id: UNKNOWN}
    expect: merge
  - title: a masked id is not an id
    left: {name: John Smith, national_id: "***-**-1121"}
    right: {name: Priya Raman}
    expect: reject
  - title: a nickname
    left: {name: Robert Tanaka, birth_date: 1956-10-24}
    right: {name: Bob Tanaka, birth_date: 24/10/1956}
    expect: merge
    method: probabilistic
  - title: accents
    left: {name: José Muñoz, birth_date: "19561024"}
    right: {name: JOSE MUNOZ, birth_date: 24 Oct 1956}
    expect: merge
  - title: another script
    left: {name: Иван Петров, birth_date: 1956-10-24}
    right: {name: Ivan Petrov}
    expect: merge
  - title: a whole name and its parts
    left: {name: "van der Berg, Dr. Anna M.", given_name: null, family_name: null, birth_date: 1956-10-24}
    right: {name: null, given_name: Anna, family_name: Van der Berg}
    expect: merge
  - title: swapped names
    left: {given_name: Wei, family_name: Zhang, birth_date: 1956-10-24}
    right: {given_name: Zhang, family_name: Wei}
    expect: merge
  - title: a double family name and its first half
    left: {given_name: Lucia, family_name: Garcia-Marquez, birth_date: 1956-10-24}
    right: {family_name: Garcia}
    expect: merge
  - title: a double given name with and without its hyphen
    left: {given_name: Jean-Luc, family_name: Moreau, birth_date: 1956-10-24}
    right: {given_name: Jean Luc}
    expect: merge
  - title: day and month swapped
    left: {name: Ann Lee, birth_date: 1956-03-07, postcode: OX2 6NN}
    right: {birth_date: 1956-07-03}
    expect: merge
  - title: a phone with and without its country
    left: {name: Ann Lee, phone: +44 (0)20 7946 0321}
    right: {name: A Lee, phone: 020 7946 0321}
    expect: merge
  - title: a person who moved
    left: {name: Ann Lee, birth_date: 1956-10-24, address: 4 Elm St, city: Leeds, postcode: LS1 4AB}
    right: {address: 90 Quay Road, city: Bristol, postcode: BS8 2QX}
    expect: merge
  - title: twins
    left: {name: Noah Okafor, birth_date: 1999-05-17, address: 4 Elm St, phone: 020 7946 0321}
    right: {name: Liam Okafor}
    expect: review
    reason: given names differ
  - title: twins with rhyming names and their own e-mails
    left: {name: Mario Rossi, birth_date: 1999-05-17, address: 4 Elm St, email: mario@a.example}
    right: {name: Maria Rossi, email: mr99@b.example}
    expect: review
  - title: twins with similar names and ids in sequence
    left: {name: Daniel Rossi, birth_date: 1999-05-17, address: 4 Elm St, national_id: "482913775"}
    right: {name: Daniela Rossi, national_id: "482913776"}
    expect: review
  - title: parent and child of one name
    left: {name: John Smith, birth_date: 1950-03-04, address: 4 Elm St, phone: 020 7946 0321}
    right: {birth_date: 1981-11-23}
    expect: review
    reason: birth dates differ
  - title: senior and junior
    left: {name: "John Smith, Sr.", address: 4 Elm St}
    right: {name: John Smith Jr}
    expect: review
    reason: generations differ
  - title: flatmates with one given name
    left: {name: John Smith, address: 4 Elm St, postcode: LS1 4AB}
    right: {name: John Okafor}
    expect: review
    reason: names differ
  - title: a new family name, with a birth date to vouch for it
    left: {name: Ann Lee, address: 4 Elm St, birth_date: 1956-10-24}
    right: {name: Ann Okafor}
    expect: merge
  - title: two spellings of one given name
    left: {name: Marc Rossi, birth_date: 1999-05-17}
    right: {name: Mark Rossi}
    expect: merge
  - title: parent and child with one birthday
    left: {name: John Smith, birth_date: 1950-03-04, address: 4 Elm St}
    right: {birth_date: 1981-03-04}
    expect: review
  - title: spouses need no review
    left: {name: John Smith, birth_date: 1950-03-04, address: 4 Elm St, phone: 020 7946 0321}
    right: {name: Mary Smith, birth_date: 1953-11-23}
    expect: reject
  - title: namesakes far apart
    left: {name: John Smith, email: john.smith12@mail.example, city: Leeds, phone: 020 7946 0321}
    right: {email: jsmith@other.example, city: Bristol, phone: 0117 496 0999}
    expect: not merge

vendor:
  - title: legal forms and abbreviations
    left: {org_name: "Acme Manufacturing, L.L.C."}
    right: {org_name: ACME Mfg}
    expect: merge
  - title: an ampersand
    left: {org_name: Harlow & Finch Ltd}
    right: {org_name: Harlow and Finch Limited}
    expect: merge
  - title: a typo
    left: {org_name: Northwind Traders}
    right: {org_name: Northwnid Traders}
    expect: merge
  - title: a town after the company
    left: {org_name: "Globex, Inc., Springfield, USA"}
    right: {org_name: Globex Corporation}
    expect: merge
  - title: an acronym at the same address
    left: {org_name: International Paper Mills, address: 12 North Main Street}
    right: {org_name: I.P.M., address: 12 N. Main St}
    expect: merge
  - title: one tax id
    left: {org_name: Acme Foods, tax_id: 12-3456780}
    right: {org_name: Acme Food Services, tax_id: "123456780"}
    expect: merge
    method: exact:tax_id
  - title: one tax id and unrelated names
    left: {org_name: Acme Foods, tax_id: 12-3456780}
    right: {org_name: Zenith Freight}
    expect: review
    reason: names differ
  - title: one name and two tax ids
    left: {org_name: Acme Foods, tax_id: 12-3456780, city: Leeds}
    right: {tax_id: 98-7154321}
    expect: review
    reason: tax ids differ
  - title: sister companies in one building
    left: {org_name: Acme Foods, address: 4 Elm St, phone: 020 7946 0321}
    right: {org_name: Acme Freight}
    expect: review
  - title: a number is not a typo
    left: {org_name: Harlow Growth Fund}
    right: {org_name: Harlow Growth Fund II}
    expect: not merge
  - title: strangers in one building
    left: {org_name: Acme Foods, address: 4 Elm St, postcode: LS1 4AB}
    right: {org_name: Zenith Freight}
    expect: not merge

org_unit:
  - title: department is not part of the name
    left: {name: Dept. of Finance}
    right: {name: Finance}
    expect: merge
  - title: one cost centre
    left: {org_name: Human Resources, code: CC-0410}
    right: {org_name: HR, code: cc0410}
    expect: merge
    method: exact:code
  - title: an acronym that holds a filler word
    left: {org_name: Research and Development, code: "410"}
    right: {org_name: R&D}
    expect: merge
  - title: information technology
    left: {org_name: Information Technology, code: "410"}
    right: {org_name: IT}
    expect: merge
  - title: numbered units
    left: {org_name: Assembly Line 1}
    right: {org_name: Assembly Line 2}
    expect: not merge
  - title: regions
    left: {org_name: "Sales, Berlin"}
    right: {org_name: "Sales, Paris"}
    expect: reject
  - title: two units of one company
    left: {org_name: "Acme GmbH, Einkauf"}
    right: {org_name: "Acme GmbH, Vertrieb"}
    expect: reject
  - title: a unit and its parent
    left: {org_name: Finance}
    right: {org_name: Finance Operations}
    expect: not merge
  - title: one name and two codes
    left: {org_name: Finance, code: "410"}
    right: {code: "411"}
    expect: review
    reason: codes differ

location:
  - title: a few metres apart, with decimal commas
    left: {name: St. Mary Depot, latitude: "51.50070", longitude: "-0.12460"}
    right: {name: Saint Mary, latitude: "51,5008", longitude: "-0,1247"}
    expect: merge
  - title: one name in two states
    left: {name: Springfield, latitude: "39.80", longitude: "-89.64"}
    right: {latitude: "42.10", longitude: "-72.59"}
    expect: not merge
  - title: null island is no place
    left: {name: Harbour Depot, latitude: "0", longitude: "0"}
    right: {name: Quarry Mill}
    expect: reject
  - title: branches of a chain
    left: {name: Corner Coffee, address: 4 Elm St, city: Leeds}
    right: {address: 90 Quay Road}
    expect: not merge
  - title: neighbouring buildings
    left: {name: Warehouse A, latitude: "51.5007", longitude: "-0.1246"}
    right: {name: Warehouse B, latitude: "51.5009"}
    expect: not merge
  - title: an address alone
    left: {address: 747 Ninth Avenue, postcode: 10019-1234}
    right: {address: 747 9th Ave., postcode: "10019"}
    expect: merge
