from sql.statements import NamedStatement


def test_each_choice_of_optional_parameters_is_a_statement_of_its_own():
    statement = NamedStatement("(:a::text[] IS NULL OR x = ANY (:a)) AND :b::int IS NOT NULL AND y = :c")
    assert statement.bound({"a": None, "b": 1, "c": 2}) == (
        "(true OR x = ANY ($1)) AND true AND y = $2",
        None,
        2,
    )
    assert statement.bound({"a": [], "b": None, "c": 2}) == (
        "(false OR x = ANY ($1)) AND false AND y = $2",
        [],
        2,
    )
