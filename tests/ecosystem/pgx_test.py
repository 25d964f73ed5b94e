import pgx

import jax
import jax.numpy as jnp


def test_the_first_of_four_in_a_row_wins():
    game = pgx.make("connect_four")

    def play(moves):
        start = game.init(jax.random.PRNGKey(0))
        end, _ = jax.lax.scan(lambda state, move: (game.step(state, move), None), start, moves)
        return end.terminated, end.rewards[start.current_player]

    over, rewards = jax.jit(jax.vmap(play))(
        jnp.array([[0, 1, 0, 1, 0, 1, 0], [0, 1, 2, 3, 4, 5, 6]])
    )
    assert (over.tolist(), rewards.tolist()) == ([True, False], [1, 0])
