# The hub's dbt project. Assay adds to it, from assay.yaml:
#   - a source view for each table of each entity, which a model of the same name here replaces;
#   - the sources `golden` and `crosswalk`, with a table for each entity;
#   - any table of a source in assay.yaml that a model names with source('<source>', '<table>').
name: hub
profile: hub

flags:
  send_anonymous_usage_stats: false

models:
  hub:
    # A table keeps its last good rows while a failed check holds it back.
    +materialized: table
